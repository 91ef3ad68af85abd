#pragma once

#include "config/config.h"

/* Has the opener read the config, and opens nothing. */
int pt_check_config(const struct pt_config_origin *origin, struct pt_error *err);

/* Opens the events as the daemon would, and prints the outcome of each. Fails if it could not
 * start with them. */
int pt_check_events(const struct pt_config_origin *origin, struct pt_error *err);
