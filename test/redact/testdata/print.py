import base64, csv, html, io, json, logging, os, pprint, re, shlex, urllib.parse as url
from xml.sax import saxutils

v = os.environ["API_TOKEN"]
row = io.StringIO()
csv.writer(row).writerow([v])
logging.error("%r %a %s", v, v, {"token": v})
for text in (
    v.encode(), json.dumps(v), json.dumps(json.dumps({"token": v})), repr(json.dumps(v)), pprint.pformat({"t": v}, width=999),
    html.escape(v), html.escape(repr(v)), html.escape(json.dumps(v)), saxutils.quoteattr(v),
    v.encode("ascii", "xmlcharrefreplace").decode(), url.quote(v), url.quote_plus(v), url.quote(url.quote(v, safe="")),
    url.quote(json.dumps(v)), shlex.quote(v), re.escape(v), row.getvalue(), v.encode().hex(),
    base64.encodebytes(b"x" * 50 + v.encode()), base64.urlsafe_b64encode(v.encode()),
):
    print(text)
