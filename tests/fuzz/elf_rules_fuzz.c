// What the rules worker does with a binary: call-frame information, and following instructions.
#include "tests/fuzz/binary.h"
#include "unwind/file_rules.h"
#include "unwind/rule_page.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct decoder *decoder;
	struct elf_file *file = input_binary(data, size);
	AUTO_BUFFER struct buffer reply = { 0 };

	if (!file)
		return 0;
	decoder = decoder ?: decoder_create();
	struct file_rules *rules = file_rules_create(file, decoder);

	file_rules_write_page(rules, 0, &fruitless_search, &reply);
	struct rule_page *page = rule_page_parse(reply.items, reply.count);

	REQUIRE(page);
	rule_page_destroy(page);
	file_rules_describe(rules, &fruitless_search, &reply);
	file_rules_destroy(rules);
	return 0;
}
