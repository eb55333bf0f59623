// SPDX-License-Identifier: GPL-2.0-only
#include "target/members.h"

#include <kscope/machine.h>

static pid_t tid_of(const struct members *members, const struct member *member)
{
	return *(const pid_t *)hash_key(&members->by_tid, member);
}

void members_init(struct members *members, const struct target *target)
{
	*members = (struct members){ .follow = target->follow };
	vec_for_each(pid, &target->pids)
		vec_push(&members->roots, *pid);
	hash_init(&members->by_tid, sizeof(pid_t), sizeof(struct member));
}

void members_free(struct members *members)
{
	hash_free(&members->by_tid);
	vec_free(&members->roots);
}

void members_add(struct members *members, struct thread thread)
{
	*(struct member *)hash_insert(&members->by_tid, &thread.tid) =
		(struct member){ .pid = thread.pid };
}

void members_fork(struct members *members, struct thread parent, struct thread child)
{
	struct member *known = members_find(members, child.tid);

	vec_for_each(root, &members->roots)
		if (*root == child.tid)
			vec_swap_remove(&members->roots, root);
	/* The parent may have come and gone between two listings of its process. */
	if (members->follow &&
	    (members_find(members, parent.tid) || pid_vec_has(&members->roots, parent.pid))) {
		members->nr_born += !known;
		members_add(members, child);
	} else if (known && known->pid != child.pid) {
		hash_remove(&members->by_tid, &child.tid);
	}
}

void members_exec(struct members *members, pid_t pid)
{
	struct member *member;

	if (members_find(members, pid))
		return;
	hash_for_each(member, &members->by_tid) {
		if (member->pid == pid) {
			pid_t former = tid_of(members, member);

			hash_remove(&members->by_tid, &former);
			members_add(members, (struct thread){ pid, pid });
			return;
		}
	}
}

void members_exit(struct members *members, pid_t tid, u64 time_ns)
{
	if (hash_remove(&members->by_tid, &tid))
		members->left[members->nr_left++ % MEMBERS_LEFT_MAX] =
			(struct departure){ tid, time_ns };
}

bool members_just_left(const struct members *members, pid_t tid, u64 now_ns)
{
	for (size_t age = 1; age <= MIN(members->nr_left, MEMBERS_LEFT_MAX); age++) {
		const struct departure *left =
			&members->left[(members->nr_left - age) % MEMBERS_LEFT_MAX];

		if (left->time_ns + NSEC_PER_SEC < now_ns)
			break;
		if (left->tid == tid)
			return true;
	}
	return false;
}

bool members_any_alive(const struct members *members)
{
	struct member *member;

	hash_for_each(member, &members->by_tid)
		if (proc_alive(tid_of(members, member)))
			return true;
	return false;
}

void members_list(const struct members *members, pid_vec *tids)
{
	struct member *member;

	hash_for_each(member, &members->by_tid)
		vec_push(tids, tid_of(members, member));
}

void members_list_processes(const struct members *members, pid_vec *pids)
{
	struct member *member;

	hash_for_each(member, &members->by_tid)
		if (!pid_vec_has(pids, member->pid))
			vec_push(pids, member->pid);
}
