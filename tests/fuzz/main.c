/* Stands in for libFuzzer: gives a target the files named, or else its regression inputs. */
#include <glob.h>

#include "tests/fuzz/fuzz.h"

static void replay(char **paths)
{
	for (; *paths; paths++) {
		PT_SCOPED(pt_buf) file = { 0 };

		fprintf(stderr, "%s\n", *paths);
		require(pt_read_file(*paths, &file) == 0);

		PT_AUTO_FREE uint8_t *data =
			copy_of((struct pt_bytes){ (const void *)pt_buf_text(&file), file.size });
		LLVMFuzzerTestOneInput(data, file.size);
	}
}

int main(int argc, char **argv)
{
	PT_SCOPED(pt_buf) pattern = { 0 };
	glob_t found;

	if (argc > 1) {
		replay(argv + 1);
		return 0;
	}
	pt_buf_printf(&pattern, "%s/tests/fuzz/inputs/%s/*", getenv("srcdir") ?: ".",
		      pt_base_name(argv[0]));
	require(glob(pt_buf_text(&pattern), 0, NULL, &found) == 0);
	replay(found.gl_pathv);
	globfree(&found);
	return 0;
}
