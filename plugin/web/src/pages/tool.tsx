// Any tool that has no page of its own.

import type { Run } from "../data/source";
import { fromGviz, type Gviz, type Table } from "../data/table";
import { DataTable } from "../ui/data_table";
import { titled } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { Card, Facts } from "../ui/parts";

const LONGEST_TEXT = 200_000;

/** Its tables that have content, or else its text. */
function contentOf(text: string): Table[] | string {
  if (!/^[[{]/.test(text)) return text;
  const parsed: Gviz | Gviz[] = JSON.parse(text);
  const parts = [parsed].flat();
  if (!parts.some((part) => part.cols)) return JSON.stringify(parsed, null, 2);
  return parts.map(fromGviz).filter(({ rows, properties }) => rows.length > 0 || properties);
}

export function ToolView({ run, host, tool }: { run: Run; host: string; tool: string }) {
  const content = useLoad(async () => {
    const { value, notes } = await run.text(tool, { host });
    return { value: contentOf(value), notes };
  }, [run, host, tool]);
  const show = (value: Table[] | string) => {
    if (typeof value === "string") {
      return (
        <Card
          title={titled(tool)}
          hint={value.length > LONGEST_TEXT ? "The start of a longer text." : ""}
        >
          <pre>{value.slice(0, LONGEST_TEXT)}</pre>
        </Card>
      );
    }
    return value.map((table, i) => (
      <Card key={i} title={value.length > 1 ? `${titled(tool)}, table ${i + 1}` : titled(tool)}>
        {table.properties && (
          <Facts
            facts={Object.entries(table.properties).map(([name, text]) => [titled(name), text])}
          />
        )}
        {table.rows.length > 0 && <DataTable name={`${tool}${i}`} table={table} />}
      </Card>
    ));
  };
  return (
    <Answered from={content} unless={(value) => value.length === 0 && "This tool has no data"}>
      {show}
    </Answered>
  );
}
