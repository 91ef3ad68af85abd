/* format=tree: the stacks view with each name and each shared root written once, for flame graphs.
 * Nodes come after their parents. */
#include "export/json.h"
#include "export/spell.h"

int pt_export_tree(struct pt_export *export)
{
	const struct pt_result *result = export->result;
	PT_AUTO_FREE uint32_t *nodes = calloc(result->paths.count + 1, sizeof(*nodes));
	PT_AUTO_FREE uint32_t *names =
		calloc(export->history->symbols.all.count + 1, sizeof(*names));
	struct pt_buf *out = export->out;
	uint32_t n_nodes = 0, n_names = 0;

	if (!nodes || !names)
		return -ENOMEM;
	pt_for_each(row, &result->rows) {
		for (uint32_t id = row->key.id; id && !nodes[id];
		     id = pt_path_at(result, id)->key.parent)
			nodes[id] = 1;
	}

	pt_export_json_head(export);
	pt_json_literal(out, "names", "[");
	for (uint32_t id = 1; id <= result->paths.count; id++) {
		uint32_t symbol = pt_path_at(result, id)->key.symbol;

		if (!nodes[id])
			continue;
		nodes[id] = ++n_nodes;
		if (!names[symbol]) {
			names[symbol] = ++n_names;
			pt_spell_frame(export, symbol);
		}
	}
	pt_buf_add_char(out, ']');

	pt_json_literal(out, "nodes", "[");
	for (uint32_t id = 1; id <= result->paths.count; id++) {
		const struct pt_path_key *path = &pt_path_at(result, id)->key;

		if (!nodes[id])
			continue;
		pt_json_literal(out, NULL, "[");
		pt_json_count(out, NULL, path->parent, nodes[path->parent] - 1);
		pt_json_number(out, NULL, names[path->symbol] - 1);
		pt_buf_add_char(out, ']');
	}
	pt_buf_add_char(out, ']');

	pt_json_literal(out, "rows", "[");
	pt_for_each(row, &result->rows) {
		pt_json_literal(out, NULL, "{");
		pt_spell_group(export, row->key.group);
		pt_json_number(out, "node", nodes[row->key.id] - 1);
		pt_json_number(out, "samples", row->samples);
		pt_json_number(out, "weight", row->weight);
		pt_buf_add_char(out, '}');
	}
	pt_buf_add_char(out, ']');
	pt_export_json_other(export);
	pt_buf_add_text(out, "}\n");
	return 0;
}
