#include "labels/labels.h"

#include <signal.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"
#include "labels/examine.h"
#include "profile/labels.h"

#define WORKER_BYTES (128 * MIB)
#define MAX_FILES_OF_A_PROCESS 512
#define MAX_KNOWN_FILES 4096
// A new process publishes its context some time after it starts, so it is examined again each
// time that its age has grown fourfold.
#define FIRST_PAUSE_NS (25 * NS_PER_MS)
#define YOUTH_NS (40 * NS_PER_SEC)
// What is known outlasts its last use by this much, since a window's names take time.
#define SETS_LINGER_NS (10 * NS_PER_SEC)
#define SERVICES_LINGER_NS (120 * NS_PER_SEC)
#define WORKER_LINGER_NS (10 * NS_PER_SEC)

struct known_process {
	uint64_t exec_id;
	uint64_t files_opened; // when it was last examined
	uint64_t due_ns;
	uint64_t seen_ns;
	char *service;
};

struct labels {
	struct runtime_host *host;
	struct sampler *sampler;
	uint64_t patience_ns;
	struct label_sets sets;
	struct examiner examiner;
	struct hashmap processes; // by pid
	struct hashmap facts;	  // by module id
	size_t service_count;
	uint64_t due_ns;
	size_t open_jobs;
	uint64_t asked_ns; // when the last job was submitted; 0 once the worker has been stopped
};

struct label_job {
	struct job job;
	struct labels *labels;
	uint64_t exec_id; // 0 for a job that stops the worker
	uint64_t family;
	struct examination work;
};

struct labels *labels_create(struct runtime_host *host, struct sampler *sampler,
			     uint64_t patience_ns)
{
	struct labels *labels = NEW(struct labels);

	*labels = (struct labels){ host, sampler, patience_ns, .due_ns = NO_DEADLINE };
	labels->examiner.worker = worker_create(
		&(struct worker_options){ LABEL_WORKER_ROLE, .memory_limit = WORKER_BYTES });
	return labels;
}

static void set_service(struct labels *labels, struct known_process *known, const char *service)
{
	labels->service_count += (size_t) !!*service - !!known->service;
	free(known->service);
	known->service = *service ? mem_strdup(service) : NULL;
}

static void forget_facts(struct labels *labels)
{
	HASHMAP_FOREACH(entry, &labels->facts)
		free(entry->value);
	hashmap_free(&labels->facts);
}

void labels_destroy(struct labels *labels)
{
	if (!labels)
		return;
	HASHMAP_FOREACH(entry, &labels->processes) {
		set_service(labels, entry->value, "");
		free(entry->value);
	}
	hashmap_free(&labels->processes);
	forget_facts(labels);
	label_sets_free(&labels->sets);
	worker_destroy(labels->examiner.worker);
	free(labels);
}

void labels_take_arrival(struct labels *labels, struct sample *sample)
{
	sample->program_labels =
		label_sets_add(&labels->sets, sample->label_words, sample->last_ns);
	sample->label_words = (struct frames){ 0 };
}

void labels_take_final(struct labels *labels, const struct sample *sample)
{
	const struct process *process =
		sample->end == END_NO_USER_STACK
			? NULL
			: processes_latest(labels->host->processes, sample->owner.pid);
	struct known_process *known = hashmap_get(&labels->processes, sample->owner.pid);

	if (!process || process->exec_id != sample->owner.exec_id)
		return;
	if (!known) {
		known = NEW(struct known_process);
		hashmap_put(&labels->processes, process->pid, known);
	}
	known->seen_ns = sample->last_ns;
	if (known->exec_id != process->exec_id) {
		set_service(labels, known, "");
		*known =
			(struct known_process){ process->exec_id,
						.due_ns = process->started_ns + labels->patience_ns,
						.seen_ns = sample->last_ns };
	} else if (known->files_opened != process->files.opened && known->due_ns == NO_DEADLINE) {
		known->due_ns = sample->last_ns + NS_PER_SEC;
	}
	labels->due_ns = MIN(labels->due_ns, known->due_ns);
}

struct sample labels_add(const struct labels *labels, const struct sample *sample,
			 struct sample_label room[MAX_SAMPLE_LABELS])
{
	struct sample whole = *sample;
	size_t count;
	const struct sample_label *added =
		label_sets_find(&labels->sets, sample->program_labels, &count);

	whole.labels = room;
	whole.label_count += count;
	for (size_t i = 0; i < whole.label_count; i++)
		room[i] = i < sample->label_count ? sample->labels[i]
						  : added[i - sample->label_count];
	return whole;
}

struct naming {
	const struct labels *labels;
	struct profile *profile;
};

static bool add_service(void *context, uint32_t index __attribute__((unused)),
			struct profile_sample *sample)
{
	const struct naming *naming = context;
	struct profile *profile = naming->profile;
	const struct known_process *known = NULL;
	const char *unit = label_text(profile, sample->labels, "unit");
	// Without the instance of a template.
	AUTO_FREE char *of_unit = mem_printf(
		"%.*s",
		(int)MIN(strcspn(unit, "@"), strlen(unit) - (*unit ? strlen(".service") : 0)),
		unit);
	size_t count;

	for (const struct profile_label *label = profile_labels(profile, sample->labels, &count);
	     count--; label++) {
		if (label->is_number && !strcmp(profile_string(profile, label->key), "pid"))
			known = hashmap_get(&naming->labels->processes, (uint64_t)label->number);
	}
	if (!*label_text(profile, sample->labels, "service"))
		sample->labels = labels_with(profile, sample->labels, "service",
					     known && known->service ? known->service : of_unit);
	return true;
}

void labels_add_services(const struct labels *labels, struct profile *profile)
{
	if (labels->service_count ||
	    pool_find(&profile->strings, "unit", strlen("unit"), &(uint32_t){ 0 }))
		profile_change_samples(profile, add_service, &(struct naming){ labels, profile });
}

static void run_job(struct job *base)
{
	struct label_job *job = (struct label_job *)base;

	if (job->exec_id)
		examine(&job->labels->examiner, &job->work);
	else
		worker_stop(job->labels->examiner.worker);
}

static void finish_job(struct job *base)
{
	AUTO_FREE struct label_job *job = (struct label_job *)base;
	struct labels *labels = job->labels;
	struct known_process *known = hashmap_get(&labels->processes, job->work.pid);
	const struct label_places *places = &job->work.places;

	labels->open_jobs--;
	VEC_FOREACH(file, &job->work.files) {
		if (file->has_facts && !hashmap_get(&labels->facts, file->file->module_id))
			hashmap_put(&labels->facts, file->file->module_id,
				    mem_copy(&file->facts, sizeof(file->facts)));
		mapped_file_release(file->file);
	}
	VEC_FREE(&job->work.files);
	if (known && known->exec_id == job->exec_id && *job->work.service)
		set_service(labels, known, job->work.service);
	if (labels->host->is_closing || (!places->go_labels && !places->has_trace))
		return;
	if (!sampler_set(labels->sampler, "label_places", &job->family, places))
		sampler_shared_state(labels->sampler)->has_label_places = true;
}

static void submit(struct labels *labels, struct label_job *job)
{
	job->job = (struct job){ .run = run_job, .finish = finish_job };
	job->labels = labels;
	labels->open_jobs++;
	job_thread_submit(labels->host->thread, &job->job);
}

static void start_examining(struct labels *labels, const struct process *process)
{
	struct label_job *job = NEW(struct label_job);

	job->exec_id = process->exec_id;
	job->family = process->family;
	job->work.pid = process->pid;
	VEC_FOREACH(each, &process->code.space->current) {
		const struct mapping *mapping = *each;
		struct mapped_file *file = mapping->source ? mapping->source->file : NULL;

		if (!file || file->error || *file->path != '/' ||
		    job->work.files.count == MAX_FILES_OF_A_PROCESS)
			continue;
		const struct label_facts *facts = hashmap_get(&labels->facts, file->module_id);

		job->work.has_musl |= text_starts_with(text_basename(file->path), "ld-musl") ||
				      strstr(file->path, "musl/libc.so");
		if (!facts || facts->go_labels || facts->trace_access)
			VEC_PUSH(&job->work.files,
				 { mapped_file_hold(file),
				   mapping->start - mapping_file_offset(mapping, mapping->start),
				   facts ? *facts : (struct label_facts){ 0 }, facts != NULL });
	}
	labels->asked_ns = monotonic_ns();
	submit(labels, job);
}

static uint64_t deadline_ns(const struct labels *labels)
{
	return labels->due_ns == NO_DEADLINE ? NO_DEADLINE : labels->due_ns + labels->patience_ns;
}

uint64_t labels_service(struct labels *labels, uint64_t now_ns)
{
	// While the thread is behind, the end of each job brings another call.
	if (now_ns < labels->due_ns || labels->open_jobs)
		return labels->open_jobs ? NO_DEADLINE : deadline_ns(labels);
	labels->due_ns = NO_DEADLINE;
	HASHMAP_FOREACH(entry, &labels->processes) {
		struct known_process *known = entry->value;

		if (known->due_ns <= now_ns) {
			const struct process *process =
				processes_latest(labels->host->processes, (uint32_t)entry->key);
			bool is_there = process && process->exec_id == known->exec_id &&
					process->ended_ns == NO_DEADLINE &&
					!(kill((pid_t)process->pid, 0) && errno == ESRCH);
			bool is_young = is_there && process->started_ns &&
					now_ns < process->started_ns + YOUTH_NS;

			known->due_ns = is_young ? now_ns + MAX(3 * (now_ns - process->started_ns),
								FIRST_PAUSE_NS)
						 : NO_DEADLINE;
			known->files_opened = process ? process->files.opened : 0;
			if (is_there)
				start_examining(labels, process);
		}
		labels->due_ns = MIN(labels->due_ns, known->due_ns);
	}
	return deadline_ns(labels);
}

static bool free_if_gone(void *context, uint64_t pid, void *value)
{
	struct labels *labels = context;
	struct known_process *known = value;

	if (processes_latest(labels->host->processes, (uint32_t)pid) ||
	    (known->service && monotonic_ns() < known->seen_ns + SERVICES_LINGER_NS))
		return false;
	set_service(labels, known, "");
	free(known);
	return true;
}

void labels_tidy(struct labels *labels, uint64_t before_ns)
{
	label_sets_forget(&labels->sets, before_ns - MIN(before_ns, SETS_LINGER_NS));
	hashmap_remove_if(&labels->processes, free_if_gone, labels);
	if (labels->facts.count > MAX_KNOWN_FILES)
		forget_facts(labels);
	if (!labels->asked_ns || monotonic_ns() < labels->asked_ns + WORKER_LINGER_NS)
		return;
	labels->asked_ns = 0;
	submit(labels, NEW(struct label_job));
}

struct worker_usage labels_usage(const struct labels *labels)
{
	return worker_usage(labels->examiner.worker);
}
