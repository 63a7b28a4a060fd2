// Pages of rules on their way to the kernel, and those who wait for them.
#pragma once

#include "base/hashmap.h"
#include "proc/files.h"
#include "sampler/tables.h"
#include "unwind/rule_store.h"

struct page_requests {
	struct rule_store *store;
	struct files *files;
	struct tables *tables; // null if the kernel does not walk stacks
	void (*resume)(void *context, void *waiter);
	void *context;
	struct hashmap open; // starts as zeros
};

// The rule of a FRAME_FILE if its page is at hand, which the kernel then has too. Otherwise NULL.
const struct frame_rule *page_requests_find(struct page_requests *requests, __u64 frame);
// Fetches the frame's page, and then resumes `waiter` unless that is null.
void page_requests_await(struct page_requests *requests, __u64 frame, void *waiter);
// No waiter will be resumed.
void page_requests_drop_waiters(struct page_requests *requests);
// After the store has been destroyed.
void page_requests_free(struct page_requests *requests);
