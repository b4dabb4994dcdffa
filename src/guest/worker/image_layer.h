/* Reads one layer into the tree, and verifies it. */
#pragma once

#include "image_plan.h"
#include "image_tree.h"

int image_layer_apply(const struct image_layer *layer, struct image_tree *tree, struct error *err);
