/* perftapd. The reader drains the source, the worker keeps the history, the loop serves clients. */
#pragma once

/* Runs until SIGTERM or SIGINT, and returns the exit status. */
int pt_daemon_main(int argc, char **argv);
