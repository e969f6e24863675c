/* willrun's C API: which GPUs a machine has, and whether a build will run on them.
 *
 * Texts are UTF-8. One that is returned belongs to its handle, and lasts until that is freed.
 * A handle never changes, so threads may share it. A call that fails returns NULL, and
 * willrun_last_error says why. Vendor libraries are called only in a child process. */
#ifndef WILLRUN_WILLRUN_H
#define WILLRUN_WILLRUN_H

/* NOLINTBEGIN(modernize-*): this is C. */
#include <stddef.h>
#include <stdint.h>

#define WILLRUN_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct willrun_machine willrun_machine;
typedef struct willrun_report willrun_report;

/* "0.1.0". */
WILLRUN_API const char* willrun_version(void);

/* The cause of this thread's last failure. It lasts until the thread's next. */
WILLRUN_API const char* willrun_last_error(void);

/* Discovers this machine if `name` is NULL, or opens one as --on names it: "h100@535.104.05",
 * "node7.json". */
WILLRUN_API willrun_machine* willrun_machine_open(const char* name);
/* A new handle with the free memory read again, without discovering again. */
WILLRUN_API willrun_machine* willrun_machine_with_fresh_memory(const willrun_machine* machine);
WILLRUN_API void willrun_machine_free(willrun_machine* machine);

/* All that `willrun devices --json` prints. */
WILLRUN_API const char* willrun_machine_json(const willrun_machine* machine);

/* Hidden devices are counted too. */
WILLRUN_API size_t willrun_device_count(const willrun_machine* machine);

/* A device's field by its name in that JSON, with dots between levels: "arch", "visibility.state",
 * "memory.free", "features.bf16". NULL, or -1, where it is unknown or there is no such field.
 * As a number, true is 1 and false 0. */
WILLRUN_API const char* willrun_device_text(const willrun_machine* machine, size_t device,
                                            const char* field);
WILLRUN_API int64_t willrun_device_number(const willrun_machine* machine, size_t device,
                                          const char* field);

/* The verdict, by the compatibility rules alone, for code built for a list of targets such as
 * "8.0;9.0+PTX" or "gfx942;gfx1100". The text lasts for ever.
 * Warning: `if (willrun_runs(...))` is true for "fails" too, since NULL means only that the call
 * failed. Compare the text with "runs" and "jit". */
WILLRUN_API const char* willrun_runs(const willrun_machine* machine, const char* targets);

/* Judges a library, wheel, folder or Python environment; the active environment if NULL.
 * A build that cannot run gives a report too, so read its verdict. */
WILLRUN_API willrun_report* willrun_check(const willrun_machine* machine, const char* path);

/* Chooses among `count` builds. A candidate that cannot be read is a failure. */
WILLRUN_API willrun_report* willrun_pick(const willrun_machine* machine,
                                         const char* const* candidates, size_t count);

/* The worst verdict of a check, or that of the best candidate: "runs", "jit", "partial", "unknown",
 * "fails" or "cpu-only". Later versions may add others. */
WILLRUN_API const char* willrun_report_verdict(const willrun_report* report);
/* The candidate that was chosen, as it was given; NULL if none serves, and for a check. */
WILLRUN_API const char* willrun_report_choice(const willrun_report* report);
/* What the command would print, with the reasons and the fixes, and the same with --json. */
WILLRUN_API const char* willrun_report_text(const willrun_report* report);
WILLRUN_API const char* willrun_report_json(const willrun_report* report);
WILLRUN_API void willrun_report_free(willrun_report* report);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
