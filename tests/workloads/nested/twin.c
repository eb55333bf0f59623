// SPDX-License-Identifier: GPL-2.0-only
/* Built as TWIN 1 and 2, which have their code at the same addresses under different names. */
#include "nested.h"

#ifndef TWIN
#define TWIN 0
#endif
#define PASTE(name, number) name##number
#define NAMED(name, number) PASTE(name, number)

#define TWIN_FRAME(name, bytes)                                                 \
	void NAMED(name, TWIN)(void (*proceed)(void));                          \
	__attribute__((noinline)) void NAMED(name, TWIN)(void (*proceed)(void)) \
	{                                                                       \
		char room[bytes];                                               \
                                                                                \
		ESCAPE(room);                                                   \
		proceed();                                                      \
	}

/* Through this one, the twins' stacks are alike word for word. */
TWIN_FRAME(alike_, 256)
/* Through this one, they need different rules at the same address. */
TWIN_FRAME(unlike_, 512 + 256 * TWIN)

void NAMED(twin_, TWIN)(void (*proceed)(void));
void NAMED(twin_, TWIN)(void (*proceed)(void))
{
	NAMED(alike_, TWIN)(proceed);
	NAMED(unlike_, TWIN)(proceed);
}

void (*const twin_entry)(void (*proceed)(void)) = NAMED(twin_, TWIN);
