#include "runtime/jvm/target.h"

size_t jvm_target_read_some(const struct jvm_target *target, void *to, size_t size, __u64 address)
{
	ssize_t got = pread(target->reader->fd, to, size, (off_t)address);

	return got < 0 ? 0 : (size_t)got;
}

bool jvm_target_read(const struct jvm_target *target, void *to, size_t size, __u64 address)
{
	return jvm_target_read_some(target, to, size, address) == size;
}

__u64 jvm_target_word(const struct jvm_target *target, __u64 address)
{
	__u64 word;

	return jvm_target_read(target, &word, sizeof(word), address) ? word : 0;
}

char *jvm_target_string(const struct jvm_target *target, char *to, size_t size, __u64 address)
{
	to[jvm_target_read_some(target, to, size - 1, address)] = '\0';
	return to;
}

bool jvm_target_copy(const struct jvm_target *target, struct buffer *to, __u64 start, __u64 end,
		     size_t limit)
{
	to->count = 0;
	return end - start <= limit &&
	       jvm_target_read(target, VEC_GROW(to, end - start), end - start, start);
}
