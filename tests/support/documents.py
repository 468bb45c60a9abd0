"""Sidecars and queue events, in the shapes that their writers give them."""

from urllib.parse import quote_plus


def xmp(fields, keywords=(), as_elements=False):
    attributes = "" if as_elements else " ".join(f'exif:{name}="{value}"' for name, value in fields.items())
    elements = "".join(f"<exif:{name}>{value}</exif:{name}>" for name, value in fields.items()) if as_elements else ""
    items = "".join(f"<rdf:li>{keyword}</rdf:li>" for keyword in keywords)
    return f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
    <rdf:Description xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
    {attributes}>{elements}<dc:subject><rdf:Bag>{items}</rdf:Bag></dc:subject></rdf:Description>
    </rdf:RDF></x:xmpmeta>""".encode()


def s3_event(*keys, name="ObjectCreated:Put", bucket="photos"):
    objects = [{"bucket": {"name": bucket}, "object": {"key": quote_plus(key), "size": 1}} for key in keys]
    return {"Records": [{"eventName": name, "s3": each} for each in objects]}
