// The stacks that pass the filters, as a call tree. A node is a range of `order`, and is split into
// its children only when someone asks for them, so the cost follows what is drawn.
/* global AFTER, BEFORE, KIND, profile */
/* exported CallTree */

class CallNode {
	constructor(parent, name) {
		this.parent = parent;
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
		this.children = null;
	}

	get text() {
		return this.parent ? profile.texts[this.name] : 'all';
	}

	get kind() {
		return this.parent ? profile.frames.kind[this.frame] : KIND.PROCESS;
	}
}

class CallTree {
	// `passes` has a flag for each label set, or is null for all.
	constructor(passes, inverted) {
		const { count, labels, side, value } = profile.stacks;
		const kept = [0, 0];

		this.inverted = inverted;
		this.order = new Uint32Array(count);
		this.copy = new Uint32Array(count);
		this.groupOf = new Int32Array(count);
		this.groups = new Int32Array(profile.texts.length).fill(-1);
		this.root = new CallNode(null, 0);
		this.root.width = 1;
		for (let stack = 0; stack < count; stack++) {
			if (passes && !passes[labels[stack]])
				continue;
			this.order[this.root.end++] = stack;
			this.root.total[side[stack]] += value[stack];
			kept[side[stack]] += Math.abs(value[stack]);
		}
		this.wholes = passes ? kept : profile.sides.map(each => each.whole);

		const weights = [AFTER, BEFORE].map(
			each => profile.absolute ? 1 : 1 / (this.wholes[each] || 1));
		const sum = weights[AFTER] * kept[AFTER] + weights[BEFORE] * kept[BEFORE];
		this.scales = weights.map(weight => weight / (sum || 1));
	}

	// -1 if the stack ends above that level.
	frameAt(stack, level) {
		const { path, start } = profile.stacks;
		if (level >= start[stack + 1] - start[stack])
			return -1;
		return path[this.inverted ? start[stack + 1] - 1 - level : start[stack] + level];
	}

	// Leaves in each child's `end` the number of its stacks, and returns how many stacks end here.
	sumChildren(node) {
		const { side, value } = profile.stacks;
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
				groups[name] = node.children.push(new CallNode(node, name)) - 1;
			groupOf[at] = groups[name];

			const child = node.children[groups[name]];
			const width = Math.abs(value[stack]) * scales[side[stack]];
			child.total[side[stack]] += value[stack];
			child.width += width;
			child.end++;
			if (width >= child.heaviest) {
				child.heaviest = width;
				child.frame = frame;
			}
		}
		return ended;
	}

	// The widest first.
	childrenOf(node) {
		if (node.children)
			return node.children;
		const { order, copy, groupOf } = this;
		const children = node.children = [];
		let next = node.begin + this.sumChildren(node);

		for (const child of children) {
			this.groups[child.name] = -1;
			child.begin = next;
			next += child.end;
			child.end = child.begin;
		}
		for (let at = node.begin, ended = node.begin; at < node.end; at++)
			copy[groupOf[at] < 0 ? ended++ : children[groupOf[at]].end++] = order[at];
		for (let at = node.begin; at < node.end; at++)
			order[at] = copy[at];

		children.sort((a, b) => b.width - a.width || a.name - b.name);
		let left = node.left;
		for (const child of children) {
			child.left = left;
			left += child.width;
		}
		return children;
	}

	// The node that the names lead to from the root, or as far as they lead.
	follow(names) {
		let node = this.root;
		for (const name of names) {
			const child = this.childrenOf(node).find(each => each.name === name);
			if (!child)
				break;
			node = child;
		}
		return node;
	}

	static namesTo(node) {
		const names = [];
		for (let at = node; at.parent; at = at.parent)
			names.push(at.name);
		return names.reverse();
	}

	// What the node's stacks spend in its function itself, and at each of its frames.
	details(node) {
		const { start, side, value } = profile.stacks;
		const self = [0, 0];
		const byFrame = new Map();

		for (let at = node.begin; node.parent && at < node.end; at++) {
			const stack = this.order[at];
			const frame = this.frameAt(stack, node.depth - 1);
			if (node.depth === (this.inverted ? 1 : start[stack + 1] - start[stack]))
				self[side[stack]] += value[stack];
			if (side[stack] === AFTER || !node.total[AFTER])
				byFrame.set(frame, (byFrame.get(frame) || 0) + Math.abs(value[stack]));
		}
		return { self, byFrame };
	}

	// The self and total values of each function in the node's stacks.
	functions(node) {
		const { path, start, side, value } = profile.stacks;
		const { name: names, kind: kinds } = profile.frames;
		const count = profile.texts.length;
		const lastSeen = new Int32Array(count).fill(-1);
		const selves = new Float64Array(2 * count);
		const totals = new Float64Array(2 * count);
		const rows = [];

		for (let at = node.begin; at < node.end; at++) {
			const stack = this.order[at];
			const end = start[stack + 1];
			const first = start[stack] + (kinds[path[start[stack]]] === KIND.PROCESS ? 1 : 0);
			for (let level = first; level < end; level++) {
				const name = names[path[level]];
				if (lastSeen[name] !== at)
					totals[2 * name + side[stack]] += value[stack];
				lastSeen[name] = at;
			}
			selves[2 * names[path[end - 1]] + side[stack]] += value[stack];
		}
		const pair = (sums, name) => [sums[2 * name + AFTER], sums[2 * name + BEFORE]];
		for (let name = 0; name < count; name++) {
			if (lastSeen[name] >= 0)
				rows.push({ name, self: pair(selves, name), total: pair(totals, name) });
		}
		return rows;
	}

	// The value of the node's stacks that hold one of the flagged names.
	matched(node, flags) {
		const { path, start, side, value } = profile.stacks;
		const names = profile.frames.name;
		const sums = [0, 0];

		for (let at = node.begin; at < node.end; at++) {
			const stack = this.order[at];
			let level = start[stack];
			while (level < start[stack + 1] && !flags[names[path[level]]])
				level++;
			if (level < start[stack + 1])
				sums[side[stack]] += value[stack];
		}
		return sums;
	}
}
