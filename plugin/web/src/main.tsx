import { render } from "preact";
import { App } from "./app";
import { ReportSource } from "./data/report_source";
import { ServerSource } from "./data/server_source";
import "./style/base.css";
import "./style/parts.css";
import "./style/timeline.css";

const report = document.getElementById("report")?.textContent;
const source = report ? new ReportSource(JSON.parse(report)) : new ServerSource();
render(<App source={source} />, document.getElementById("app") ?? document.body);
