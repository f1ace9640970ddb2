/*
 * libFuzzer targets for the parsers that the project wrote. They share one program, in which the
 * variable FUZZ_TARGET chooses; scripts/fuzz builds and runs it. Besides the sanitizers, each
 * checks what the parser's callers rely on.
 */
#pragma once

#include "base/status.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef void fuzz_target(const uint8_t *data, size_t size);
fuzz_target fuzz_frames, fuzz_manifests, fuzz_name_server, fuzz_ibacm, fuzz_sa_replies, fuzz_cca,
    fuzz_hostlists, fuzz_cpu_sets;

#define require(condition) ((condition) ? (void)0 : broken(#condition, __FILE__, __LINE__))
_Noreturn void broken(const char *condition, const char *file, int line);

/* A copy of exactly that size, so that a read past its end is caught. The caller frees it. */
void *copy_of(const void *data, size_t size);
/* The input as text, up to its first NUL. The caller frees it. */
char *text_from(const uint8_t *data, size_t size);
