// Reads [{headers, body}] from stdin, and prints the events in them. An invalid one throws.
const { CloudEvent, HTTP } = require("cloudevents");

const events = JSON.parse(require("fs").readFileSync(0)).flatMap((each) => HTTP.toEvent(each));
events.forEach((event) => new CloudEvent(event).validate());
console.log(JSON.stringify(events));
