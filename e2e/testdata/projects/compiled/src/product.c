#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
	if (argc != 3)
		return 2;
	printf("%s x %s = %d\n", argv[1], argv[2], atoi(argv[1]) * atoi(argv[2]));
}
