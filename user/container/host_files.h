// Reading the files of container runtimes. Containers have a say in what those hold.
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

// Paths are resolved inside `root_fd`. Each gives NULL or 0 if there is nothing fit to read.
json_object *host_read_json(int root_fd, const char *path);
DIR *host_open_folder(int root_fd, const char *path);
// Changes whenever the file does.
uint64_t host_file_stamp(int root_fd, const char *path);

// The member of an object, which may be null, if it is a string that is not empty.
const char *json_text(json_object *object, const char *key);
json_object *json_member(json_object *object, const char *key);
