"""Sidecars and queue events, in the shapes that their writers give them."""

import json
from urllib.parse import quote_plus


def xmp(fields, keywords=(), as_elements=False):
    attributes = "" if as_elements else " ".join(f'exif:{name}="{value}"' for name, value in fields.items())
    elements = "".join(f"<exif:{name}>{value}</exif:{name}>" for name, value in fields.items()) if as_elements else ""
    items = "".join(f"<rdf:li>{keyword}</rdf:li>" for keyword in keywords)
    return f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
    <rdf:Description xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
    {attributes}>{elements}<dc:subject><rdf:Bag>{items}</rdf:Bag></dc:subject></rdf:Description>
    </rdf:RDF></x:xmpmeta>""".encode()


def xmp_of(elements="", attributes=""):
    """With the prefixes of exif and dc declared, and any other left undeclared."""
    return xmp({}).replace(b"><dc:subject>", f"{attributes}>{elements}<dc:subject>".encode())


def takeout(title=None, lat=1.0, lon=2.0, **fields):
    points = {"geoData": {"latitude": 0.0, "longitude": 0.0}, "geoDataExif": {"latitude": lat, "longitude": lon}}
    return json.dumps(({"title": title} if title else {}) | points | fields).encode()


def s3_event(*keys, name="ObjectCreated:Put", bucket="photos"):
    objects = [{"bucket": {"name": bucket}, "object": {"key": quote_plus(key), "size": 1}} for key in keys]
    return {"Records": [{"eventName": name, "s3": each} for each in objects]}
