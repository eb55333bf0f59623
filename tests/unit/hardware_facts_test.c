// SPDX-License-Identifier: GPL-2.0-only
/* What only processors that the tests never meet would show, on constructed records. */
#include "unit.h"

#include <kscope/arch.h>
#include <kscope/expr.h>
#include "bpf/sample_filter.h"
#include "perf/sample_filter.h"
#include "profilers/kvm/exit_tags.h"

struct exit_record {
	u64 guest_rip;
	u32 exit_reason, isa;
};

static s64 tag_of(struct exit_record record)
{
	__cleanup(expr_scope_free) struct expr_scope scope = { &(struct expr_env){} };
	__cleanup(expr_freep) struct expr *expr = NULL;
	__autofree char *text = exit_tag_x86();
	__autoerror struct error err = {};
	struct expr_value value;

	expr_scope_add(&scope, &(struct expr_var){ "guest_rip", EXPR_FIELD, 0, sizeof(u64) });
	expr_scope_add(&scope, &(struct expr_var){ "exit_reason", EXPR_FIELD, 8, sizeof(u32) });
	expr_scope_add(&scope, &(struct expr_var){ "isa", EXPR_FIELD, 12, sizeof(u32) });
	assert_int_equal(expr_compile(&scope, text, &expr, &err), 0);
	assert_int_equal(expr_eval(expr, &(struct expr_input){ &record, sizeof(record) }, &value),
			 0);
	return value.number;
}

static void only_halts_are_marks(void **state)
{
	for (u32 isa = 1; isa <= 2; isa++) {
		for (u32 reason = 0; reason < 0x100; reason++) {
			bool halt = isa == 1 ? reason == 12 : reason == 0x78 || reason == 0xa6;
			s64 tag = tag_of((struct exit_record){ 0x1000, reason, isa });

			assert_int_equal(tag < 0, halt);
			assert_int_equal(exit_is_halt(tag), halt);
		}
	}
#ifdef __x86_64__
	assert_string_equal(arch_exit_reason(2, 0xa6), "idle-halt");
#endif
}

static void arm64_masks_interrupts_by_flag_or_by_priority(void **state)
{
	assert_true(arm64_irqs_masked(0x3c5, 0));
	assert_true(arm64_irqs_masked(0x3c5, 0xf0));
	assert_false(arm64_irqs_masked(0x005, 0));
	assert_false(arm64_irqs_masked(0x005, 0xe0));
	assert_true(arm64_irqs_masked(0x005, 0xc0));
	assert_true(arm64_irqs_masked(0x005, 0x60));
	assert_true(arm64_irqs_masked(0x005, 0xa0));
}

static void the_last_boot_option_turns_pseudo_nmi_on(void **state)
{
	assert_true(sample_filter_has_pseudo_nmi("ro irqchip.gicv3_pseudo_nmi=1 quiet"));
	assert_true(sample_filter_has_pseudo_nmi("irqchip.gicv3_pseudo_nmi=on"));
	assert_false(sample_filter_has_pseudo_nmi(
		"irqchip.gicv3_pseudo_nmi=Y irqchip.gicv3_pseudo_nmi=off"));
	assert_false(sample_filter_has_pseudo_nmi("irqchip.gicv3_pseudo_nmi="));
	assert_false(sample_filter_has_pseudo_nmi("ro quiet"));
	assert_false(sample_filter_has_pseudo_nmi(NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_halts_are_marks),
		cmocka_unit_test(arm64_masks_interrupts_by_flag_or_by_priority),
		cmocka_unit_test(the_last_boot_option_turns_pseudo_nmi_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
