// Makes the page on a thread of its own, since reading the store may take seconds, or never end.
#pragma once

#include "agent/query.h"
#include "os/job_thread.h"
#include "store/window_queue.h"

struct pages {
	struct job_thread *thread;
	const char *folder; // of the store, or null
	char *title;
	size_t max_bytes; // for the samples of one page
	_Atomic bool is_stopping;
};

// Takes the title over.
int pages_create(const char *folder, char *title, size_t max_bytes, struct pages **out,
		 struct error *err);
// Refuses the requests that wait, and frees everything. Returns false, with nothing freed, if the
// disk did not answer by the deadline.
bool pages_finish(struct pages *pages, uint64_t deadline_ns);

// Takes over the query, and the windows, which are those that the store may lack.
void pages_answer(struct pages *pages, struct http_request *request, struct query *query,
		  struct window_queue *windows);
