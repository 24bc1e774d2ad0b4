import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";

function Page() {
  const [page, setPage] = useState(null);
  useEffect(() => {
    fetch("/api" + location.pathname).then((answer) => answer.json()).then(setPage);
  }, []);
  if (!page) return <p>Loading</p>;
  return (
    <main>
      <h1>{page.text}</h1>
      <img src="/photo" />
      {page.links.map((link) => <p key={link}><a href={link}>To {link}</a></p>)}
    </main>
  );
}

createRoot(document.getElementById("root")).render(<Page />);
