/* Fills, queries and changes an SQLite database in memory, for as many rounds as the argument says
 * or for ever. Prints "ready" first, and a checksum last. */
#include <err.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static const char script[] =
	"CREATE TABLE item(id INTEGER PRIMARY KEY, kind INT, price REAL, name TEXT);"
	"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000)"
	" INSERT INTO item SELECT i, i * 7919 % 97, i * 31 % 1000 / 7.0,"
	" printf('item %x of %d', i * 2654435761 % 65536, i % 13) FROM n;"
	"CREATE INDEX by_kind ON item(kind, price);"
	"CREATE INDEX by_name ON item(name);"
	"SELECT kind, count(*), round(avg(price), 2), max(name) FROM item GROUP BY kind ORDER BY 3;"
	"SELECT count(*) FROM item a JOIN item b ON a.kind = b.id WHERE a.name LIKE '%a%of 1%';"
	"SELECT name FROM item WHERE price BETWEEN 20 AND 60 ORDER BY upper(name) DESC LIMIT 50;"
	"UPDATE item SET price = price * 1.1, name = name || '!' WHERE kind % 3 = 0;"
	"DELETE FROM item WHERE id % 5 = 0;"
	"SELECT count(DISTINCT substr(name, 1, 7)), sum(length(name)) FROM item;"
	"DROP TABLE item;";

static int add_row(void *sum_ptr, int count, char **values, char **names)
{
	unsigned *sum = sum_ptr;

	for (int i = 0; i < count; i++)
		for (const char *at = values[i]; at && *at; at++)
			*sum = *sum * 31 + *at;
	return 0;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : -1;
	unsigned sum = 0;
	sqlite3 *db;

	sqlite3_open(":memory:", &db);
	puts("ready");
	fflush(stdout);
	while (rounds--)
		if (sqlite3_exec(db, script, add_row, &sum, NULL) != SQLITE_OK)
			errx(1, "%s", sqlite3_errmsg(db));
	printf("%x\n", sum);
	return sqlite3_close(db);
}
