/* The model of docs/scaling.md, which chooses between a chain and a tree of relays. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool model_prefers_tree(int64_t size, size_t nodes);
