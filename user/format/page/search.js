// What a search finds.
import { profile } from './data.js';
import { CallNode, CallTree } from './tree.js';

export const MAX_FOUND_NODES = 2000;

/** @param {string} text */
export function escapeExpression(text) {
	return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/**
 * A flag for each text.
 * @param {string} expression
 */
function flagNames(expression) {
	const pattern = new RegExp(expression, /[A-Z]/.test(expression) ? '' : 'i');
	const flags = new Uint8Array(profile.texts.length);

	for (const name of new Set(profile.frames.name))
		flags[name] = Number(pattern.test(profile.texts[name]));
	return flags;
}

export class Search {
	/**
	 * Text that is in a name as it stands, such as `operator[]`, is not taken for an expression.
	 * @param {string} text
	 */
	constructor(text) {
		const { count, path, start } = profile.stacks;
		const names = profile.frames.name;

		this.text = text;
		this.isValid = true;
		this.names = flagNames(escapeExpression(text));
		try {
			if (!this.names.includes(1))
				this.names = flagNames(text);
		} catch (invalid) {
			this.isValid = false;
		}
		// Whether each stack has one of the names.
		this.stacks = new Uint8Array(count);
		for (let stack = 0; stack < count; stack++) {
			for (let level = start[stack]; level < start[stack + 1] && !this.stacks[stack]; level++)
				this.stacks[stack] = this.names[names[path[level]]];
		}
		/** @type {WeakMap<CallTree, CallNode[]>} */
		this.found = new WeakMap();
	}

	/**
	 * The value of the node's stacks that match, for each side.
	 * @param {CallTree} tree @param {CallNode} node
	 */
	sum(tree, node) {
		const sums = [0, 0];
		for (const stack of tree.stacksOf(node)) {
			if (this.stacks[stack])
				tree.subset.addTo(sums, stack);
		}
		return sums;
	}

	/**
	 * The nodes that match, however narrow, the widest first.
	 * @param {CallTree} tree
	 */
	nodes(tree) {
		const found = this.found.get(tree) || [];
		const waiting = this.found.has(tree) ? [] : [tree.root];

		for (let node; found.length < MAX_FOUND_NODES && (node = waiting.pop());) {
			if (!tree.stacksOf(node).some(stack => this.stacks[stack]))
				continue;
			if (node.parent && this.names[node.name])
				found.push(node);
			for (const child of [...tree.childrenOf(node)].reverse())
				waiting.push(child);
		}
		this.found.set(tree, found);
		return found.sort((a, b) => b.width - a.width);
	}
}
