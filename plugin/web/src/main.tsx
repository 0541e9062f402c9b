import { render } from "preact";
import { App } from "./app";
import { reportSource } from "./data/report_source";
import { serverSource } from "./data/server_source";
import "./style/base.css";
import "./style/parts.css";
import "./style/timeline.css";

const report = document.getElementById("report")?.textContent;
const source = report ? reportSource(JSON.parse(report)) : serverSource;
render(<App source={source} />, document.getElementById("app") ?? document.body);
