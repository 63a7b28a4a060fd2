// Reading the files of container engines. Containers have a say in what those hold.
#pragma once

#include <dirent.h>
#include <json-c/json.h>
#include <stdint.h>

#include "base/scope.h"

static inline void scope_json_put(json_object **object)
{
	json_object_put(*object);
}

#define AUTO_JSON AUTO(scope_json_put)

struct host_root {
	char *path;
	int fd;	      // negative until it is first used
	int shortage; // set when a call fails for one; see shortage_in()
};

// Paths are resolved inside the root. Each gives NULL or 0 if there is nothing fit to read.
json_object *host_read_json(struct host_root *root, const char *path);
DIR *host_open_folder(struct host_root *root, const char *path);
// Changes whenever the file does.
uint64_t host_file_stamp(struct host_root *root, const char *path);

// The member of an object, which may be null, if it is a string that is not empty.
const char *json_text(json_object *object, const char *key);
json_object *json_member(json_object *object, const char *key);
