// SPDX-License-Identifier: GPL-2.0-only
/*
 * stall irqs|preemption MS: holds its CPU in the kernel for MS milliseconds, with one or the other
 * disabled. For the guests only. A BPF program does the spinning, on a tracepoint that fires so.
 */
#include <err.h>
#include <linux/bpf.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The verifier follows every round, so there are few, and each wipes a large buffer. */
#define MAX_ROUNDS 2000
#define BUFFER_BYTES (16 << 20)

#define CALL(helper)                                         \
	{                                                    \
		BPF_JMP | BPF_CALL, .imm = BPF_FUNC_##helper \
	}
#define ALU(op, reg, value)                                   \
	{                                                     \
		BPF_ALU64 | (op) | BPF_K, reg, .imm = (value) \
	}

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	int fd = syscall(SYS_bpf, command, attr, sizeof(*attr));

	if (fd < 0)
		err(1, "bpf command %d", command);
	return fd;
}

static int load_spinner(int duration_ms)
{
	static union bpf_attr map = { .map_type = BPF_MAP_TYPE_ARRAY,
				      .key_size = sizeof(int),
				      .value_size = BUFFER_BYTES,
				      .max_entries = 1 };
	static union bpf_attr program = { .prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT };
	const struct bpf_insn code[] = {
		CALL(get_current_pid_tgid),
		{ BPF_JMP32 | BPF_JNE | BPF_K, BPF_REG_0, .off = 14, .imm = getpid() },
		CALL(ktime_get_ns),
		ALU(BPF_MOV, BPF_REG_7, duration_ms),
		ALU(BPF_MUL, BPF_REG_7, 1000000),
		{ BPF_ALU64 | BPF_ADD | BPF_X, BPF_REG_7, BPF_REG_0 },
		ALU(BPF_MOV, BPF_REG_6, 0),
		/* A read from address 0 fails, and so clears the buffer. */
		{ BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, bpf(BPF_MAP_CREATE, &map) },
		{},
		ALU(BPF_MOV, BPF_REG_2, BUFFER_BYTES),
		ALU(BPF_MOV, BPF_REG_3, 0),
		CALL(probe_read_kernel),
		CALL(ktime_get_ns),
		{ BPF_JMP | BPF_JGT | BPF_X, BPF_REG_0, BPF_REG_7, .off = 2 },
		ALU(BPF_ADD, BPF_REG_6, 1),
		{ BPF_JMP | BPF_JLT | BPF_K, BPF_REG_6, .off = -9, .imm = MAX_ROUNDS },
		ALU(BPF_MOV, BPF_REG_0, 0),
		{ BPF_JMP | BPF_EXIT },
	};

	program.insns = (uintptr_t)code;
	program.insn_cnt = sizeof(code) / sizeof(*code);
	program.license = (uintptr_t) "GPL";
	return bpf(BPF_PROG_LOAD, &program);
}

int main(int argc, char **argv)
{
	static union bpf_attr link;
	int irqs = argc == 3 && !strcmp(argv[1], "irqs");

	if (argc != 3 || !getenv("KSCOPE_GUEST"))
		errx(2, "usage, in a guest: stall irqs|preemption MS");
	link.raw_tracepoint.name = (uintptr_t)(irqs ? "signal_generate" : "task_rename");
	link.raw_tracepoint.prog_fd = load_spinner(strtol(argv[2], NULL, 10));
	int attached = bpf(BPF_RAW_TRACEPOINT_OPEN, &link);

	if (irqs)
		raise(SIGWINCH);
	else
		prctl(PR_SET_NAME, "stall");
	return close(attached);
}
