// SPDX-License-Identifier: GPL-2.0-only
// Functions in namespaces, templates and a lambda, two of which a linker can fold into one.
namespace app {
template <class T> struct Box {
	volatile long *cell;

	__attribute__((always_inline)) long peek(int at) { return cell[at] * 3 + cell[at + 1]; }
	__attribute__((noinline)) long open(int count)
	{
		auto twice = [this](int at) { return peek(at) + peek(at + 2); };
		long sum = 0;

		while (count--)
			sum += twice(count);
		return sum;
	}
};
}

extern "C" long app_work(volatile long *cell, int count)
{
	return app::Box<int>{ cell }.open(count) + app::Box<char>{ cell }.open(count + 1);
}
