/* SPDX-License-Identifier: GPL-2.0-only */
/* A libvirt guest's vCPUs, as the host sees them. */
#pragma once

#include <kscope/base.h>

struct vcpu {
	pid_t tid;     /* 0 if there is no such vCPU */
	int cpu;       /* the host CPU that it is pinned to, */
	bool unpinned; /* or just one of several */
};

/* By number. */
typedef VEC(struct vcpu) vcpu_vec;

/* Both run virsh. @domain is a UUID or a name. After the first, there is a vCPU 0. */
int guest_find_threads(const char *domain, vcpu_vec *vcpus, struct error *err);
int guest_find_cpus(const char *domain, vcpu_vec *vcpus, struct error *err);
