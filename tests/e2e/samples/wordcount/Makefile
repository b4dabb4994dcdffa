CFLAGS = -O2 -Wall -Werror

wordcount: src/main.o src/count.o
	$(CC) -o $@ $^

src/main.o src/count.o: src/count.h

.PHONY: check
check: wordcount
	tests/check ./wordcount
