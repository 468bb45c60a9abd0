"""The API as a process."""

import re


def start_api(workers, index, **settings):
    api = workers.start("api", index=index, api_listen="127.0.0.1:0", **settings).ready()
    api.url = re.search(r"the page is at (http://[\d.:]+)", api.output)[1]
    return api
