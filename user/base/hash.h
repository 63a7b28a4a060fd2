// Fast hashes for tables in memory. They are not cryptographic and never stored.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_u64(uint64_t value)
{
	value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15ULL;
	value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9ULL;
	return value ^ (value >> 32);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
	const uint8_t *next = bytes;
	uint64_t hash = size;
	uint64_t word;

	for (; size >= sizeof(word); size -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 29;
	}
	word = 0;
	if (size)
		memcpy(&word, next, size);
	return hash_u64(hash ^ word);
}
