// The chosen stacks as a call tree. A node is a range of `order`, and is split into its children
// only when someone asks for them, so the cost follows what is drawn.
import { AFTER, BEFORE, KIND, profile } from './data.js';
import { nameKey } from './names.js';
import { Subset } from './subset.js';

export class CallNode {
	/** @param {CallNode | null} parent @param {number} name */
	constructor(parent, name) {
		this.parent = parent;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		this.name = name;
		this.frame = -1; // of its heaviest stack
		this.heaviest = 0;
		this.begin = 0;
		this.end = 0;
		this.total = [0, 0];
		// Its place, as fractions of the root.
		this.left = 0;
		this.width = 0;
		/** @type {CallNode[] | null} */
		this.children = null;
	}

	get text() {
		return this.parent ? profile.texts[this.name] : 'all';
	}

	get kind() {
		return this.parent ? profile.frames.kind[this.frame] : KIND.PROCESS;
	}

	// From the root down to this one.
	lineage() {
		/** @type {CallNode[]} */
		const nodes = [this];
		for (let at = this.parent; at; at = at.parent)
			nodes.push(at);
		return nodes.reverse();
	}

	// What CallTree.follow() takes.
	address() {
		return this.lineage().slice(1).map(node => nameKey(node.text)).join('.');
	}
}

export class CallTree {
	/** @param {Subset} subset @param {boolean} inverted */
	constructor(subset, inverted) {
		const { wholes, kept } = subset;
		const weights = [AFTER, BEFORE].map(side => subset.absolute ? 1 : 1 / (wholes[side] || 1));
		const sum = weights[AFTER] * kept[AFTER] + weights[BEFORE] * kept[BEFORE];

		this.subset = subset;
		this.inverted = inverted;
		this.scales = weights.map(weight => weight / (sum || 1));
		this.order = subset.stacks.slice();
		this.copy = new Uint32Array(this.order.length);
		this.groupOf = new Int32Array(this.order.length);
		this.groups = new Int32Array(profile.texts.length).fill(-1);
		this.root = new CallNode(null, 0);
		this.root.width = 1;
		this.root.end = this.order.length;
		this.order.forEach(stack => subset.addTo(this.root.total, stack));
	}

	/** @param {CallNode} node */
	stacksOf(node) {
		return this.order.subarray(node.begin, node.end);
	}

	/**
	 * -1 if the stack ends above that level.
	 * @param {number} stack @param {number} level
	 */
	frameAt(stack, level) {
		const { path, start } = profile.stacks;
		if (level >= start[stack + 1] - start[stack])
			return -1;
		return path[this.inverted ? start[stack + 1] - 1 - level : start[stack] + level];
	}

	/**
	 * Leaves in each child's `end` the number of its stacks, and returns how many stacks end here.
	 * @param {CallNode} node @param {CallNode[]} children
	 */
	sumChildren(node, children) {
		const [after, before] = this.subset.values;
		const { order, groups, groupOf, scales } = this;
		const names = profile.frames.name;
		let ended = 0;

		for (let at = node.begin; at < node.end; at++) {
			const stack = order[at];
			const frame = this.frameAt(stack, node.depth);
			if (frame < 0) {
				groupOf[at] = -1;
				ended++;
				continue;
			}
			const name = names[frame];
			if (groups[name] < 0)
				groups[name] = children.push(new CallNode(node, name)) - 1;
			groupOf[at] = groups[name];

			const child = children[groups[name]];
			const width =
				Math.abs(after[stack]) * scales[AFTER] + Math.abs(before[stack]) * scales[BEFORE];
			child.total[AFTER] += after[stack];
			child.total[BEFORE] += before[stack];
			child.width += width;
			child.end++;
			if (width >= child.heaviest) {
				child.heaviest = width;
				child.frame = frame;
			}
		}
		return ended;
	}

	/**
	 * The widest first.
	 * @param {CallNode} node
	 */
	childrenOf(node) {
		if (node.children)
			return node.children;
		const { order, copy, groupOf } = this;
		/** @type {CallNode[]} */
		const children = node.children = [];
		let next = node.begin + this.sumChildren(node, children);

		for (const child of children) {
			this.groups[child.name] = -1;
			child.begin = next;
			next += child.end;
			child.end = child.begin;
		}
		if (children.length > 1 || children.length && children[0].begin > node.begin) {
			for (let at = node.begin, ended = node.begin; at < node.end; at++)
				copy[groupOf[at] < 0 ? ended++ : children[groupOf[at]].end++] = order[at];
			order.set(copy.subarray(node.begin, node.end), node.begin);
		} else if (children.length) {
			children[0].end = node.end;
		}
		children.sort((a, b) => b.width - a.width || a.name - b.name);
		let left = node.left;
		for (const child of children) {
			child.left = left;
			left += child.width;
		}
		return children;
	}

	/**
	 * The node with that address, or as far as the address leads.
	 * @param {string} address
	 */
	follow(address) {
		let node = this.root;
		for (const key of address ? address.split('.') : []) {
			const child = this.childrenOf(node).find(each => nameKey(each.text) === key);
			if (!child)
				break;
			node = child;
		}
		return node;
	}

	/**
	 * What the node's stacks spend in its function itself, and at each of its frames.
	 * @param {CallNode} node
	 */
	details(node) {
		const { start } = profile.stacks;
		const values = this.subset.values[node.total[AFTER] ? AFTER : BEFORE];
		const self = [0, 0];
		/** @type {Map<number, number>} */
		const byFrame = new Map();

		for (const stack of node.parent ? this.stacksOf(node) : []) {
			const frame = this.frameAt(stack, node.depth - 1);
			if (node.depth === (this.inverted ? 1 : start[stack + 1] - start[stack]))
				this.subset.addTo(self, stack);
			if (values[stack])
				byFrame.set(frame, (byFrame.get(frame) || 0) + Math.abs(values[stack]));
		}
		return { self, byFrame };
	}
}
