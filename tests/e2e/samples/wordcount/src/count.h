/* Part of a sample project that the tests build inside a session. */
#pragma once

#include <stdio.h>

long count_words(FILE *file);
