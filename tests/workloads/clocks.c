// SPDX-License-Identifier: GPL-2.0-only
/*
 * clocks tsc    prints the TSC.
 * clocks guest  makes a KVM guest and prints "ready". For each line on stdin it then sets the
 *               guest's clock to that number and runs its vCPU; an empty line prints that clock
 *               before and after a call of getppid.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#define CODE_ADDRESS 0xfffff000
#define PAGE_BYTES 4096
#define HLT 0xf4

static int must(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

#define KVM(fd, request, arg) must(ioctl(fd, request, arg), #request)

/* A vCPU starts in the last 16 bytes below 4 GB. */
static void add_code(int vm)
{
	void *page =
		mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct kvm_userspace_memory_region region = { .guest_phys_addr = CODE_ADDRESS,
						      .memory_size = PAGE_BYTES,
						      .userspace_addr = (unsigned long)page };

	if (page == MAP_FAILED)
		err(1, "mmap");
	memset(page, HLT, PAGE_BYTES);
	KVM(vm, KVM_SET_USER_MEMORY_REGION, &region);
}

/* Turns the guest's kvmclock on, at the start of its only page. */
static void enable_clock(int vcpu)
{
	union {
		struct kvm_msrs list;
		char room[sizeof(struct kvm_msrs) + sizeof(struct kvm_msr_entry)];
	} msrs = { .list.nmsrs = 1 };

	msrs.list.entries[0] =
		(struct kvm_msr_entry){ .index = 0x4b564d01, .data = CODE_ADDRESS | 1 };
	KVM(vcpu, KVM_SET_MSRS, &msrs);
}

static unsigned long long guest_clock(int vm)
{
	struct kvm_clock_data clock = {};

	KVM(vm, KVM_GET_CLOCK, &clock);
	return clock.clock;
}

static int guest(void)
{
	int vm = KVM(must(open("/dev/kvm", O_RDWR), "/dev/kvm"), KVM_CREATE_VM, 0);
	int vcpu = KVM(vm, KVM_CREATE_VCPU, 0);
	char line[32];

	add_code(vm);
	enable_clock(vcpu);
	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		struct kvm_clock_data clock = { strtoull(line, NULL, 10) };

		if (clock.clock) {
			KVM(vm, KVM_SET_CLOCK, &clock);
			KVM(vcpu, KVM_RUN, 0);
			continue;
		}
		printf("%llu ", guest_clock(vm));
		syscall(SYS_getppid);
		printf("%llu\n", guest_clock(vm));
	}
	return 0;
}
#endif

int main(int argc, char **argv)
{
#ifdef __x86_64__
	if (argc == 2 && !strcmp(argv[1], "tsc"))
		return printf("%llu\n", __builtin_ia32_rdtsc()) < 0;
	if (argc == 2 && !strcmp(argv[1], "guest"))
		return guest();
#endif
	errx(2, "usage, on x86-64: clocks tsc|guest");
}
