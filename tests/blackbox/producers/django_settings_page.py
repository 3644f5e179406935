"""Runs the Django example of docs/webhooks.md, shop/models.py. It takes the receiver's URL."""

import json
import os
import sys
import time

import django
from django.conf import settings
from django.core.exceptions import ValidationError

settings.configure(
    INSTALLED_APPS=["shop"], USE_TZ=True, USE_I18N=False,
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql",
                           "NAME": os.environ["PGDATABASE"]}})
django.setup()


def visit(url):
    from shop.models import Endpoint, add_endpoint, change_endpoint, newest_attempts

    seen = {}
    try:
        add_endpoint("acme", "ftp://files.example")
    except ValidationError as error:
        seen["errors"] = error.message_dict

    stale = add_endpoint("acme", f"{url}/old")
    seen["secrets"] = [stale.secret, stale.call("rotate_secret")]
    stale.save()
    change_endpoint("acme", stale.id, f"{url}/django", ["order.*"], False)
    seen["secrets"].append(Endpoint.objects.get().secret)

    seen["test"] = stale.call("send_test")
    while not newest_attempts("acme", stale.id):
        time.sleep(0.05)
    seen["attempts"] = [[row.event_id, row.status] for row in newest_attempts("acme", stale.id)]
    stale.delete()
    return seen


print(json.dumps(visit(sys.argv[1])))
