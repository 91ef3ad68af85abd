#include "base/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

#define BURST 20
#define INTERVAL_NS (60 * PT_NS_PER_S)

static void write_to_stderr(int priority, const struct pt_log_site *site, const char *message)
{
	fprintf(stderr, "%s: %s%s\n", program_invocation_short_name,
		priority == LOG_WARNING ? "warning: " : "", message);
}

static pt_log_writer *log_writer = write_to_stderr;

void pt_log_set_writer(pt_log_writer *writer)
{
	log_writer = writer;
}

static bool admit(struct pt_log_site *site, unsigned *ret_suppressed)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	uint64_t now_ns = pt_now_ns();

	pthread_mutex_lock(&lock);
	if (!site->burst || now_ns > site->since_ns + INTERVAL_NS) {
		site->since_ns = now_ns;
		site->burst = 0;
	}
	bool admitted = site->burst < BURST;
	*ret_suppressed = site->suppressed;
	site->suppressed = admitted ? 0 : site->suppressed + 1;
	site->burst += admitted;
	pthread_mutex_unlock(&lock);
	return admitted;
}

void pt_log_at(struct pt_log_site *site, int priority, const char *format, ...)
{
	PT_SCOPED(pt_buf) message = { 0 };
	int saved = errno;
	unsigned suppressed;
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (!admit(site, &suppressed))
		return;

	pt_text_add_printable(&message, text);
	if (suppressed)
		pt_buf_printf(&message, " (and %u more like it)", suppressed);
	log_writer(priority, site, message.error ? "out of memory" : pt_buf_text(&message));
	errno = saved;
}
