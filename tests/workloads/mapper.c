/* mapper OFFSET FILE...: maps each file as code and runs what is at that offset, as an indexer's
 * test needs files that no loader would take. A file must hold there a function that counts its
 * argument down. Goes round for ever. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#define MAX_FILES 256

int main(int argc, char **argv)
{
	void (*spin[MAX_FILES])(long);
	int count = argc - 2;

	if (count < 1 || count > MAX_FILES)
		errx(2, "usage: mapper OFFSET FILE...");

	size_t offset = strtoul(argv[1], NULL, 0);

	for (int i = 0; i < count; i++) {
		char *code = mmap(NULL, offset + 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE,
				  open(argv[i + 2], O_RDONLY), 0);
		if (code == MAP_FAILED)
			err(1, "%s", argv[i + 2]);
		spin[i] = (void (*)(long))(code + offset);
	}
	for (int i = 0;; i = (i + 1) % count)
		spin[i](1000000);
}

/* It uses no address, so it runs wherever a copy of this program's file is mapped. */
void count_down(long rounds);
void count_down(long rounds)
{
	while (rounds--)
		__asm__ volatile("");
}
