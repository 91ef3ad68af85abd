/* For ever, main calls often three times and seldom once. Only seldom calls leaf. */
#define KEEP __attribute__((noinline))

static volatile unsigned long sink;

KEEP static void leaf(void)
{
	sink += 2; /* Or the compiler would merge it with often. */
}

KEEP static void often(void)
{
	sink++;
}

KEEP static void seldom(void)
{
	leaf();
	sink++;
}

int main(void)
{
	for (;;) {
		often();
		often();
		often();
		seldom();
	}
}
