// SPDX-License-Identifier: GPL-2.0-only
#include <dlfcn.h>

#include <kscope/files.h>

int library_load(const char *file, const char *package, const char *const *symbols, void *pointers,
		 struct error *err)
{
	/* RTLD_GLOBAL, so that the modules which the library loads can see its symbols. */
	void *library = dlopen(file, RTLD_NOW | RTLD_GLOBAL);
	void *found = library;

	for (size_t i = 0; found && symbols[i]; i++) {
		found = dlsym(library, symbols[i]);
		memcpy((char *)pointers + i * sizeof(found), &found, sizeof(found));
	}
	return found ? 0 : error_system(err, -ENOENT, "%s; install %s", dlerror(), package);
}
