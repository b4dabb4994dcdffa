#include "count.h"

int main(void)
{
    return printf("%ld\n", count_words(stdin)) < 0;
}
