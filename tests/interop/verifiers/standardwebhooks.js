// Reads [{headers, body}] from stdin, and prints whether the secret in the argument verifies each.
const { Webhook, WebhookVerificationError } = require("standardwebhooks");

function verifies({ headers, body }) {
  try {
    new Webhook(process.argv[2]).verify(body, headers);
    return true;
  } catch (error) {
    if (error instanceof WebhookVerificationError) return false;
    throw error;
  }
}

console.log(JSON.stringify(JSON.parse(require("fs").readFileSync(0)).map(verifies)));
