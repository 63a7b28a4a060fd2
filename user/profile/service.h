// The name of the service that a sample belongs to, for servers that group profiles by one.
#pragma once

#include "profile/profile.h"

#define LABEL_SERVICE "service"
// As the key of a --label, it names the service of all samples.
#define LABEL_SERVICE_NAME "service_name"

bool stack_has_only_kernel_frames(const struct profile *profile, uint32_t stack);
// The label `service`, or else a name for the container, the systemd service, the kernel or the
// process, or "other". `is_kernel` is from the function above. The caller frees the name.
char *service_name(const struct profile *profile, uint32_t labels, bool is_kernel);
