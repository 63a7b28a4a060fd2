// Spellings of a function's name.

// A closure's type, as the demanglers of GNU and LLVM write it once its brackets have been emptied.
const LAMBDA = /\{lambda(?:‹›)?#?(\d*)\}|'lambda(\d*)'|\$_(\d+)/g;
// Its signs are no brackets.
const OPERATOR = /\boperator ?(\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?)/g;

/** @param {string} text @param {RegExp} brackets @param {string} replacement */
function emptied(text, brackets, replacement) {
	for (let round = 0; round < 20 && brackets.test(text); round++)
		text = text.replace(brackets, '$1\0');
	return text.replace(/\0/g, replacement);
}

/**
 * Empties template arguments, then parameter lists, and then gives up the qualifiers.
 * @param {string} name
 */
export function shorterNames(name) {
	/** @type {string[]} */
	const operators = [];
	// sonde escapes this character, so no name has it.
	const masked = name.replace(/<(lambda\(.*?\))>/g, '{$1}')
		.replace(OPERATOR, found => `\u202e${operators.push(found) - 1}\u202e`);
	const plain = emptied(masked, /([^\s:.<(])<[^<>]*>/g, '‹›');
	const bare = emptied(plain, /([^\s:.<(])\([^()]*\)/g, '')
		.replace(/( const)? ?&*(?=::|$)/g, '')
		.replace(LAMBDA, (_, gnu, llvm, numbered) => `λ${gnu || llvm || numbered || ''}`)
		.replace(/(λ\d*)::\u202e\d+\u202e(‹›)?/g, '$1');
	const parts = bare.replace(/^[\w.~/-]*\//, '').split('::');
	const qualified = parts.slice(-2).join('::');
	const last = parts[parts.length - 1];

	// A short method name, such as `run`, says less than the start of its class.
	return [masked, plain, bare, qualified, last.length > 8 ? last : qualified].map(
		text => text.replace(/\u202e(\d+)\u202e/g, (_, index) => operators[index]));
}

/** @param {string} name @param {number} columns */
export function fittingName(name, columns) {
	const spellings = name.includes('::') ? shorterNames(name).slice(0, -1) : [name];
	return spellings.find(each => each.length <= columns) || spellings[spellings.length - 1];
}

/**
 * What stands for a name in the address. Unlike its index, it is the same in every page.
 * @param {string} name
 */
export function nameKey(name) {
	let hash = 0;
	for (let at = 0; at < name.length; at++)
		hash = Math.imul(hash ^ hash >>> 15 ^ name.charCodeAt(at), 0x9e3779b1);
	return (hash >>> 1).toString(36);
}
