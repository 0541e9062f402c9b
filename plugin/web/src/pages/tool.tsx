// The tables of a tool that has no page of its own.

import { json } from "../data/source";
import { fromGviz, type Gviz, type Table } from "../data/table";
import { DataTable } from "../ui/data_table";
import { titled } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { Card } from "../ui/parts";
import type { PageProps } from "./page";

export function ToolView({ run, host, tool }: PageProps & { tool: string }) {
  const answer = useLoad(async () => {
    const { value, notes } = await json<Gviz | Gviz[]>(run, tool, { host });
    const tables = [value].flat().map(fromGviz);
    return { value: tables.filter(({ rows }) => rows.length > 0), notes };
  }, [run, host, tool]);
  const show = (tables: Table[]) =>
    tables.map((table, i) => (
      <Card key={i} title={tables.length > 1 ? `${titled(tool)}, table ${i + 1}` : titled(tool)}>
        <DataTable name={`${tool}${i}`} table={table} />
      </Card>
    ));
  return (
    <Answered from={answer} unless={(tables) => tables.length === 0 && "This tool has no data"}>
      {show}
    </Answered>
  );
}
