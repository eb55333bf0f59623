// SPDX-License-Identifier: GPL-2.0-only
/* The build ids that a recording gives for its paths, and their places in perf's cache. */
#include "symbol/offline_private.h"

#include "symbol/modules.h"

#define PERF_BUILD_ID_BYTES 20

static struct digest path_key(const char *path)
{
	struct digest key = {};

	digest_string(&key, path);
	return key;
}

struct recorded_id *offline_recorded_id(const struct offline *offline, const char *path)
{
	struct digest key = path_key(path);

	return hash_find(&offline->build_ids, &key);
}

void offline_add_build_id(struct spaces *spaces, const char *path, const u8 *bytes, size_t len)
{
	struct offline *offline = spaces_modules(spaces)->roots.offline;
	struct digest key = path_key(path);
	struct recorded_id *recorded;
	struct build_id id;

	build_id_set(&id, bytes, len);
	if (!memcmp(id.bytes, (struct build_id){}.bytes, sizeof(id.bytes)) ||
	    (offline->build_ids.len >= MAX_RECORDED_BUILD_IDS &&
	     !offline_recorded_id(offline, path)))
		return;
	recorded = hash_insert(&offline->build_ids, &key);
	recorded->ambiguous |= recorded->id.len && !build_id_equal(&recorded->id, &id);
	recorded->id = id;
}

struct build_id offline_build_id(const struct offline *offline, const struct mmap_event *event,
				 const char *path)
{
	const struct recorded_id *recorded = offline_recorded_id(offline, path);
	struct build_id id = {};

	if (event)
		build_id_set(&id, event->build_id, event->build_id_len);
	return !id.len && recorded && !recorded->ambiguous ? recorded->id : id;
}

bool is_recorded_build_id(const struct build_id *recorded, const struct build_id *id)
{
	if (recorded->len == PERF_BUILD_ID_BYTES && id->len)
		return !memcmp(recorded->bytes, id->bytes, PERF_BUILD_ID_BYTES);
	return id->len && build_id_equal(recorded, id);
}

char *offline_cache_path(const struct offline *offline, const struct build_id *id, const char *name)
{
	char hex[BUILD_ID_PATH_BYTES];

	if (!offline->cache || !id->len)
		return NULL;
	return xasprintf("%s/.build-id/%s%s%s", offline->cache, build_id_path(id, hex),
			 *name ? "/" : "", name);
}

/* perf reads these ids as the recording ends, from whichever file has the path by then. */
const char *offline_note_mapping(struct offline *offline, const struct mmap_event *event,
				 const char *path)
{
	struct recorded_id *recorded = offline_recorded_id(offline, path);

	if (!recorded || recorded->ambiguous || event->build_id_len || !event->inode)
		return NULL;
	recorded->inode = recorded->inode ?: event->inode;
	recorded->generation = recorded->generation ?: event->inode_generation;
	if (recorded->inode == event->inode &&
	    (!event->inode_generation || recorded->generation == event->inode_generation))
		return NULL;
	return "several files had this path and one build id was recorded, so some names may be of another build; " RECORD_IDS;
}
