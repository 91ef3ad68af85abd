/* Where the file service's threads are. One that is stuck marks its place, so that a file system
 * that hangs costs a few threads and one wait, however many files are on it. */
#pragma once

/* Between these, the calling thread's places count. */
void pt_visit_begin(void);
void pt_visit_end(void);

/* The thread is about to look up `path` under `root`, which may be AT_FDCWD, or to use the file
 * system of `fd`. Both return 0, or -ETIMEDOUT if another thread is stuck at that. */
int pt_visit_path(int root, const char *path);
int pt_visit_file_system(int fd);

/* The thread is done with its place, which is not to be blamed for a wait that comes later. */
void pt_visit_leave(void);
