// The labels of samples, as users name them.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define LABEL_PROCESS "comm"

struct label_digits {
	char text[24];
};

// The label's text, or its number written into `digits`.
const char *label_value(const struct profile *profile, const struct profile_label *label,
			struct label_digits *digits);
// The text of the label with that key in a set, or "".
const char *label_text(const struct profile *profile, uint32_t labels, const char *key);
// The set with that label in place of any with its key. An empty text only removes those.
uint32_t labels_with(struct profile *profile, uint32_t labels, const char *key, const char *text);
// The key that a user means: "process" is `comm`, unless the profile has a label of that name.
const char *label_key_meant(const struct profile *profile, const char *key);
// Fails, naming the keys that there are, if the profile has samples and none has this key.
int label_require(const struct profile *profile, const char *key, struct error *err);
