// A doubly linked list whose links lie inside its items. All zeros is an empty one.
#pragma once

#include <stddef.h>

struct list_link {
	struct list_link *previous;
	struct list_link *next;
};

struct list {
	struct list_link *first;
	struct list_link *last;
};

// The item that has `link` as that member, or NULL if `link` is.
#define LIST_ITEM(link, type, member) ((type *)list_item(link, offsetof(type, member)))

static inline void *list_item(struct list_link *link, size_t offset)
{
	return link ? (char *)link - offset : NULL;
}

static inline void list_append(struct list *list, struct list_link *link)
{
	*link = (struct list_link){ .previous = list->last };
	*(list->last ? &list->last->next : &list->first) = link;
	list->last = link;
}

static inline void list_remove(struct list *list, struct list_link *link)
{
	*(link->previous ? &link->previous->next : &list->first) = link->next;
	*(link->next ? &link->next->previous : &list->last) = link->previous;
}
