#include "source/deferred.h"

#include "perf/encode.h"

#define GENERATION_BYTES (4 * PT_MIB)
#define COOKIE_BYTES 256 /* About what one takes before anything is added to it. */

static int hand_over(struct pt_deferred *deferred, const struct pt_cookie *cookie, uint32_t event,
		     const struct pt_layout *layout, struct pt_sample sample, struct pt_sink *sink)
{
	struct pt_buf *chain = &deferred->chain;

	/* A sink may encode the sample to keep it, so it must still fit in a record. */
	if (cookie->has_frames && sample.record->size + cookie->frames.size <= UINT16_MAX) {
		pt_buf_truncate(chain, 0);
		pt_buf_add(chain, sample.callchain.ips, (sample.callchain.depth - 2) * 8);
		pt_encode_u64(chain, PERF_CONTEXT_USER);
		pt_buf_add(chain, cookie->frames.data, cookie->frames.size);
		if (chain->error)
			return chain->error;
		sample.callchain = (struct pt_chain){ (void *)chain->data, chain->size / 8 };
	}
	return sink->sample(sink, event, layout, &sample);
}

static int release(struct pt_deferred *deferred, const struct pt_event *events,
		   struct pt_cookie *cookie, struct pt_sink *sink)
{
	int r = 0;

	for (size_t at = 0; r == 0 && at < cookie->waiting.size;) {
		const uint64_t *event = (void *)(cookie->waiting.data + at);
		const struct perf_event_header *record = (const void *)(event + 1);
		const struct pt_layout *layout = &events[*event].layout;
		struct pt_sample sample;

		r = pt_sample_decode(layout, record, &sample)
			    ?: hand_over(deferred, cookie, *event, layout, sample, sink);
		at += sizeof(*event) + record->size;
	}
	pt_buf_clear(&cookie->waiting);
	return r;
}

static void drop_old(struct pt_deferred *deferred)
{
	pt_for_each(cookie, &deferred->old) {
		pt_buf_clear(&cookie->frames);
		pt_buf_clear(&cookie->waiting);
	}
	pt_table_clear(&deferred->old);
	deferred->old = deferred->young;
	memset(&deferred->young, 0, sizeof(deferred->young));
	deferred->young_bytes = 0;
}

static int age(struct pt_deferred *deferred, const struct pt_event *events, struct pt_sink *sink)
{
	int r = 0;

	pt_for_each(cookie, &deferred->old)
		r = r ?: release(deferred, events, cookie, sink);
	drop_old(deferred);
	return r;
}

/* Finds or adds a cookie, to which the caller will add `bytes`. */
static int claim(struct pt_deferred *deferred, const struct pt_event *events, uint64_t key,
		 size_t bytes, struct pt_sink *sink, struct pt_cookie **ret)
{
	int r = deferred->young_bytes > GENERATION_BYTES ? age(deferred, events, sink) : 0;

	if (r < 0)
		return r;
	deferred->young_bytes += COOKIE_BYTES + bytes;
	*ret = pt_table_get(&deferred->old, &key) ?: pt_table_put(&deferred->young, &key);
	return *ret ? 0 : -ENOMEM;
}

int pt_deferred_add_sample(struct pt_deferred *deferred, const struct pt_event *events,
			   uint32_t event, const struct pt_sample *sample, struct pt_sink *sink)
{
	const uint64_t key = sample->callchain.ips[sample->callchain.depth - 1];
	struct pt_cookie *cookie;
	int r = claim(deferred, events, key, sample->record->size, sink, &cookie);

	if (r < 0)
		return r;
	if (cookie->has_frames)
		return hand_over(deferred, cookie, event, &events[event].layout, *sample, sink);
	pt_encode_u64(&cookie->waiting, event);
	pt_buf_add(&cookie->waiting, sample->record, sample->record->size);
	return cookie->waiting.error;
}

int pt_deferred_add_frames(struct pt_deferred *deferred, const struct pt_event *events,
			   const struct pt_sideband *sideband, struct pt_sink *sink)
{
	const struct pt_chain *frames = &sideband->deferred.chain;
	struct pt_cookie *cookie;
	int r = claim(deferred, events, sideband->deferred.cookie, frames->depth * 8, sink,
		      &cookie);

	if (r < 0 || cookie->has_frames)
		return r;
	cookie->has_frames = true;
	pt_buf_add(&cookie->frames, frames->ips, frames->depth * 8);
	return cookie->frames.error ?: release(deferred, events, cookie, sink);
}

int pt_deferred_flush(struct pt_deferred *deferred, const struct pt_event *events,
		      struct pt_sink *sink)
{
	int r = age(deferred, events, sink);

	return r < 0 ? r : age(deferred, events, sink);
}

void pt_deferred_clear(struct pt_deferred *deferred)
{
	drop_old(deferred);
	drop_old(deferred);
	pt_buf_clear(&deferred->chain);
}
