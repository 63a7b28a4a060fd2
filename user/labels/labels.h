// The labels that come from the programs themselves: those of their threads and goroutines, which
// the kernel reads with each sample, and the name of each process's service.
#pragma once

#include "labels/sets.h"
#include "profile/profile.h"
#include "runtime/runtime.h"

struct labels;

// Both must outlive it. It uses the host's thread, which must be destroyed first.
// A process is not examined until it is `patience_ns` old, and may then wait as long again for a
// wake-up that has another cause.
struct labels *labels_create(struct runtime_host *host, struct sampler *sampler,
			     uint64_t patience_ns);
void labels_destroy(struct labels *labels);

// Sets the `program_labels` of a sample that arrives.
void labels_take_arrival(struct labels *labels, struct sample *sample);
// Notes the process of a sample that has been through the resolver.
void labels_take_final(struct labels *labels, const struct sample *sample);
// Gives the sample with its program's labels after its others, in `room`.
struct sample labels_add(const struct labels *labels, const struct sample *sample,
			 struct sample_label room[MAX_SAMPLE_LABELS]);
// Adds the label `service`, which may be known only after a process's first samples.
void labels_add_services(const struct labels *labels, struct profile *profile);

// Examines the processes that are due, and returns when to call it again.
uint64_t labels_service(struct labels *labels, uint64_t now_ns);
// No sample from before that time is still on its way.
void labels_tidy(struct labels *labels, uint64_t before_ns);
struct worker_usage labels_usage(const struct labels *labels);
