// Has workers make pages of rules in the background. One worker does it all while it keeps up. When
// a file holds it up, spare workers take the pages of other files.
#pragma once

#include "unwind/rule_page.h"
#include "worker/worker.h"

struct page_request {
	__u64 page;	 // a frame_page()
	uint64_t device; // of its file; the files of a dead filesystem share two workers
	// These two run on another thread. The fetcher closes the descriptor, which may be an
	// error.
	struct binary (*open)(void *context);
	// Asked after the file was read. Rules from a file that has changed are not used.
	bool (*is_intact)(void *context, int fd);
	// A page always arrives. For an unreadable file, its one rule ends the stack.
	void (*arrived)(void *context, __u64 page);
	void *context;
};

struct rule_fetcher_options {
	const char *const *debug_dirs; // must outlive the fetcher
	size_t debug_dir_count;
	size_t worker_bytes; // see rule_worker_create()
	// Takes over `page`. `may_retry` says that the file was unreadable, perhaps only for now.
	void (*deliver)(void *context, const struct page_request *request, struct rule_page *page,
			bool may_retry);
	void *context;
};

struct rule_fetcher;

int rule_fetcher_create(const struct rule_fetcher_options *options, struct rule_fetcher **out,
			struct error *err);
// Requests that are still open are delivered first, as unreadable.
void rule_fetcher_destroy(struct rule_fetcher *fetcher);

void rule_fetcher_request(struct rule_fetcher *fetcher, const struct page_request *request);
// Has the worker let go of the file, and forgets that it could not be read.
void rule_fetcher_close_file(struct rule_fetcher *fetcher, uint32_t module_id);

// Readable when there is something to deliver.
int rule_fetcher_fd(const struct rule_fetcher *fetcher);
void rule_fetcher_collect(struct rule_fetcher *fetcher);

struct worker_usage rule_fetcher_usage(const struct rule_fetcher *fetcher);
