// SPDX-License-Identifier: GPL-2.0-only
#include "target/hotplug.h"

#include <linux/filter.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <kscope/machine.h>

#define CPU_DIRECTORY "/sys/devices/system/cpu"
#define ONLINE_PREFIX "online@/devices/system/cpu/cpu"
#define KERNEL_UEVENTS 1
#define WORD(a, b, c, d) ((a) << 24 | (b) << 16 | (c) << 8 | (d))

/* The kernel removes this directory with the CPU, and sysfs gives each new one a new number. */
static ino_t current_life(int cpu)
{
	__autofree char *path = xasprintf(CPU_DIRECTORY "/cpu%d/topology", cpu);
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* Other devices' events are dropped by the kernel, so the socket can go unread for long. */
static int open_uevents(void)
{
	struct sock_filter tests[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('o', 'n', 'l', 'i'), 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, strlen(ONLINE_PREFIX) - 4),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('/', 'c', 'p', 'u'), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog filter = { ARRAY_SIZE(tests), tests };
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };
	__autoclose int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
				    NETLINK_KOBJECT_UEVENT);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)))
		return -1;
	return TAKE_FD(fd);
}

void hotplug_open(struct hotplug *hotplug, const struct perf_cpu_map *wanted)
{
	__autofree char *list = file_read_line(CPU_DIRECTORY, "possible");
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *possible = perf_cpu_map__new(list);
	struct perf_cpu cpu;
	int i;

	*hotplug = (struct hotplug){ .uevents = open_uevents() };
	perf_cpu_map__for_each_cpu(cpu, i, possible) {
		ino_t life = current_life(cpu.cpu);

		if (!wanted || cpus_have(wanted, cpu.cpu))
			vec_push(&hotplug->cpus, { cpu.cpu, life, life != 0 });
	}
}

/* A CPU that has gone again left only its uevent, and one that a resume brought back sends none. */
void hotplug_update(struct hotplug *hotplug)
{
	char text[sizeof(ONLINE_PREFIX) + 16] = "";

	vec_for_each(cpu, &hotplug->cpus) {
		ino_t before = cpu->life;

		cpu->life = current_life(cpu->cpu);
		cpu->arrived = cpu->life && cpu->life != before;
	}
	while (recv(hotplug->uevents, text, sizeof(text) - 1, 0) > 0 || errno == ENOBUFS) {
		const char *number = skip_prefix(text, ONLINE_PREFIX);

		vec_for_each(cpu, &hotplug->cpus)
			cpu->arrived |= number && strtol(number, NULL, 10) == cpu->cpu;
	}
}

void hotplug_close(struct hotplug *hotplug)
{
	vec_free(&hotplug->cpus);
	close_fd(&hotplug->uevents);
}
