"""A Flask site of one page. Usage: gunicorn "flask_site:site('BODY')" """

import flask


def site(body: str) -> object:
    application = flask.Flask("site")
    application.add_url_rule("/", "page", lambda: body)
    return application
