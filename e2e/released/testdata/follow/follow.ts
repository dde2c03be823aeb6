// Prints the id of each event of the stream, or of the execution that its argument names.
import { Eventail } from "../src/index.js";

const client = new Eventail();
const execution = process.argv[2];
for await (const event of execution ? client.executions.stream(execution) : client.events.stream()) {
  console.log(event.id);
}
